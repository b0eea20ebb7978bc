# Where weights files are installed, and the flag by which an installed model finds them there.
_weights_dir = get_option('datadir') / 'sofie'

# Relative to the program or the library, so that the installation can be moved.
_ways = []
foreach _start : [get_option('bindir'), get_option('libdir')]
  _up = ''
  foreach _part : _start.split('/')
    _up = _part in ['', '.'] ? _up : _up / '..'
  endforeach
  _ways += (_start.startswith('/') ? get_option('prefix') : _up) / _weights_dir
endforeach
_weights_args = ['-DSOFIE_WEIGHTS_DIRS="@0@"'.format(':'.join(get_option('weights_dirs') + _ways))]
