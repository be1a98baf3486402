# The shells whose completion urr installs, besides bash.
name: shells
channels:
  - conda-forge
dependencies:
  - zsh=5.9
  - fish=4.6.0
