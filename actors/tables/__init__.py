"""Search for programs: enumeration, beams and samples."""
