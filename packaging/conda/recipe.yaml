# For rattler-build. See docs/build/packages.md.
package:
  name: rules_sofie
  version: 0.1.0

source:
  # The checkout around this file. In your own channel, give the repository's URL and a commit.
  path: ../..

build:
  noarch: python
  script: python -m pip install . --no-deps --no-build-isolation
  python:
    entry_points:
      - sofiegen = sofiegen.cli:main

requirements:
  host:
    - python >=3.11
    - hatchling >=1.27
    - pip
  run:
    - python >=3.11
    - numpy >=1.26
    - onnx >=1.19
    - ml_dtypes !=0.7.0
  run_constraints:
    - h5py >=3.10
    - uproot >=5

tests:
  - package_contents:
      files:
        - include/sofie/any_session.hxx
        - share/cmake/sofie/sofieConfig.cmake
        - share/pkgconfig/sofie.pc
  - script:
      - sofiegen generate examples/quickstart/tagger.onnx -o generated
    files:
      source:
        - examples/quickstart/tagger.onnx

about:
  summary: Compiles trained models into small, fast C++ libraries, with rules for Bazel, Meson and CMake
  license: Apache-2.0
  license_file: LICENSE
