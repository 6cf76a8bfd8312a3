"""Search on CPUs: enumeration, beams and sampling under a policy."""
