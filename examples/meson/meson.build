project('tagger_example', 'cpp', default_options: ['cpp_std=c++17'], meson_version: '>=1.0')

sofie = subproject('sofie')
tagger = custom_target(input: 'tagger.onnx', kwargs: sofie.get_variable('model'))
libtagger = static_library('tagger', tagger, kwargs: sofie.get_variable('library'))

# tagger[0] is the header.
test('tagger', executable('tagger_test', 'tagger_test.cxx', tagger[0], link_with: libtagger))
