"""Takes questions and a policy's scores, and gives programs: enumerated, sampled or in a beam."""
