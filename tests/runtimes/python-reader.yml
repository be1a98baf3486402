# What examples/read_trace.py needs, and nothing of urr's.
name: python-reader
channels:
  - conda-forge
dependencies:
  - python=3.12
  - python-flatbuffers=25.12.19
  - python-xxhash=3.6.0
  - zstandard=0.25.0
