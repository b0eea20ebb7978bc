# The platforms are those whose own Python is 3.11 or later.
matrix:
  platform: [debian12, ubuntu2404]
  bazel: [7.x, 8.x]
tasks:
  verify_targets:
    name: Build the public targets
    platform: ${{ platform }}
    bazel: ${{ bazel }}
    build_targets:
      - "@rules_sofie//:any_session"
      - "@rules_sofie//:sofiegen"
      - "@rules_sofie//bazel:defs"

bcr_test_module:
  module_path: examples/bazel
  matrix:
    platform: [debian12, ubuntu2404]
    bazel: [7.x, 8.x]
  tasks:
    run_test_module:
      name: Test the example
      platform: ${{ platform }}
      bazel: ${{ bazel }}
      test_targets:
        - //...
