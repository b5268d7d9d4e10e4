"""The files and settings that each step of a study asks for, a module per part. The rules only wire them up."""
