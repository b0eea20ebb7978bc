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

_hermetic = _root / 'generator/hermetic'
_command = meson.current_build_dir() / 'sofiegen'
_written = run_command(
  find_program('python3', native: true, version: '>=3.11'),
  files(_hermetic / 'write_command.py', _hermetic / 'install_wheels.py', _hermetic / 'requirements.txt'),
  [_choice, _command],
  check: false,
)
if _written.returncode() != 0
  _remedies = {
    'pinned': 'To build without pip or its index, set -Dsofie:generator=unpinned or -Dsofie:generator=installed.',
    'unpinned': 'Or name another python3 under [binaries] in a native file.',
  }
  error('\n'.join('python3 could not prepare the generator:', _written.stderr().strip(), _remedies[_choice]))
endif
_sofiegen = find_program(_command, native: true)
