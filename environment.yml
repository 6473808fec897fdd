# Everything that a CPU build needs, for a machine where you are not root. See docs/install.md.
name: ringlet
channels:
  - conda-forge
  - nodefaults
dependencies:
  - c-compiler
  - cxx-compiler
  - cmake
  - ninja
  - pkg-config
  - openmpi=5
  - libhwy
  - fmt
  - cli11
  - nlohmann_json
  - zlib
  - libpng
  - libabseil
  - libprotobuf
  - isa-l
  - libzip
  - libutf8proc
  - libvips
  - glib  # This and the next are for the pkg-config file of libvips.
  - expat
  - cpp-httplib
