# The subproject `sofie`. docs/meson.md describes what is public: `model`, `library` and dependency('sofie').
project('sofie', version: '0.1.0', license: 'Apache-2.0', meson_version: '>=1.0')

_python = find_program('python3', native: true, version: '>=3.11')
_trial = run_command(_python, '-c', 'import numpy, onnx, sympy', check: false)
if _trial.returncode() != 0
  error(
    '\n'.join(
      'The generator needs numpy, onnx and sympy. ' + _trial.stderr().strip().split('\n')[-1],
      'Run `@0@ -m pip install numpy onnx sympy`,'.format(_python.full_path()),
      'or name another python3 under [binaries] in a native file.',
    ),
  )
endif

_runtime = declare_dependency(include_directories: include_directories('runtime', is_system: true))
meson.override_dependency('sofie', _runtime)

# Keyword arguments for custom_target().
model = {
  'output': ['@BASENAME@.hxx', '@BASENAME@.cxx'],
  'depfile': '@BASENAME@.d',
  'command': [
    _python,
    '-B',  # Write no bytecode into the source tree.
    files('meson/run_sofiegen.py'),
    'generate',
    '@INPUT@',
    '--header=@OUTPUT0@',
    '--source=@OUTPUT1@',
    '--depfile=@DEPFILE@',
  ],
}

# Keyword arguments for the library that compiles a model's source.
library = {
  'dependencies': _runtime,
  # These follow the user's flags, so they win. Without -w, Clang's remark that -fno-fast-math overrides
  # -ffast-math would fail a -Werror build.
  'cpp_args': ['-std=c++17', '-O2', '-fno-fast-math', '-w'],
}
