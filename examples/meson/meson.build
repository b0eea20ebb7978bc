project('tagger_example', 'cpp', default_options: ['cpp_std=c++17'], meson_version: '>=1.0')

sofie = subproject('sofie')
tagger = custom_target(input: 'tagger.onnx', kwargs: sofie.get_variable('model'))

# tagger[0] is the header, and tagger[1] the source. A project that never uses a device needs only the second branch.
if sofie.get_variable('on_device')
  libtagger = custom_target(input: tagger[1], kwargs: sofie.get_variable('device_library'))
else
  libtagger = static_library('tagger', tagger, kwargs: sofie.get_variable('library'))
endif
tagger_dep = declare_dependency(sources: tagger[0], link_with: libtagger, compile_args: sofie.get_variable('standard'))

test('tagger', executable('tagger_test', 'tagger_test.cxx', dependencies: tagger_dep))

harness = sofie.get_variable('harness')
values = sofie.get_variable('test_source').process('tagger.onnx')
timing = sofie.get_variable('benchmark_source').process('tagger.onnx')
test('values', executable('tagger_values', values, dependencies: tagger_dep, kwargs: harness))
benchmark('timing', executable('tagger_timing', timing, dependencies: tagger_dep, kwargs: harness))
