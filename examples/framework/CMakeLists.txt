cmake_minimum_required(VERSION 3.23)
project(framework CXX)

find_package(sofie REQUIRED)
find_package(Threads REQUIRED)

# The framework knows no model.
add_executable(event_loop event_loop.cxx)
target_link_libraries(event_loop PRIVATE sofie::any_session Threads::Threads)

# These could be built by another team, later, and with another compiler.
sofie_add_plugin(tagger models/tagger.onnx)
sofie_add_plugin(calibration ../stack/models/calibration.txt)
sofie_add_weights(retrained models/retrained.onnx)

configure_file(job.cfg job.cfg COPYONLY)
