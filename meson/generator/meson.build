# Provides sofiegen as a program for the build machine, and the runtime's headers that match it.
_choice = get_option('generator')
if not meson.is_subproject()
  _choice = 'installed'
elif _choice == 'auto'
  _choice = get_option('wrap_mode') == 'nodownload' ? 'unpinned' : 'pinned'
endif

if _choice == 'installed'
  _sofiegen = find_program('sofiegen', native: true)
  _include_dir = run_command(_sofiegen, 'include-dir', check: true).stdout().strip()
  # include_directories() refuses a path into the user's source tree, where a virtual environment often is.
  _includes = []
  _include_args = ['-isystem' + _include_dir]
  subdir_done()
endif

_root = meson.project_source_root()
_include_dir = _root / 'runtime'
_includes = include_directories('../../runtime', is_system: true)
_include_args = []

# A shim could start another interpreter later, from another folder.
_python = run_command(
  find_program('python3', native: true, version: '>=3.11'),
  ['-c', 'import sys; print(sys.executable)'],
  check: true,
).stdout().strip()

_hermetic = _root / 'generator/hermetic'
_import_path = [_root / 'generator']
if _choice == 'pinned'
  _wheels = run_command(
    _python,
    files('ensure_wheels.py', _hermetic / 'install_wheels.py', _hermetic / 'requirements.txt'),
    meson.project_build_root() / 'wheels',
    check: false,
  )
  if _wheels.returncode() != 0
    error(
      '\n'.join(
        '@0@ could not install the wheels of the generator:'.format(_python),
        _wheels.stderr().strip(),
        'To build without pip or its index, set -Dsofie:generator=unpinned or -Dsofie:generator=installed.',
      ),
    )
  endif
  _import_path += _wheels.stdout().strip()
  _flags = ['-I', '-S']  # They ignore the host's packages and PYTHON* variables.
else
  _trial = run_command(_python, '-c', 'import numpy, onnx', check: false)
  if _trial.returncode() != 0
    error(
      '\n'.join(
        'The generator needs numpy and onnx. ' + _trial.stderr().strip().split('\n')[-1],
        'Run `@0@ -m pip install numpy onnx`,'.format(_python),
        'or name another python3 under [binaries] in a native file.',
      ),
    )
  endif
  _flags = ['-P']
endif

_bytecode = meson.current_build_dir() / 'sofiegen.bytecode'
run_command(_python, '-I', _hermetic / 'compile_sources.py', _root / 'generator/sofiegen', _bytecode, check: true)

_quoted = []
# -B writes no bytecode into the source tree.
foreach _word : [_python, '-B'] + _flags + [_hermetic / 'run_sofiegen.py', _bytecode, ':'.join(_import_path)]
  _quoted += '\'' + _word.replace('\'', '\'\\\'\'') + '\''
endforeach
_sofiegen = find_program(
  configure_file(input: 'sofiegen.in', output: 'sofiegen', configuration: {'COMMAND': ' '.join(_quoted)}),
  native: true,
)
