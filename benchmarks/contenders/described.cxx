// A generated model, for through_descriptor.cxx.
#include "model.cxx"

const sofie_descriptor* described_model() { return sofie::model::Session::descriptor(); }
