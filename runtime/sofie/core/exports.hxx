// Decides which of a model's symbols its library shows. A generated source includes this before its own header.
// It has no guard, as one file may include several sources.
#undef SOFIE_API
#undef SOFIE_HIDDEN_IN_PLUGIN

#ifdef SOFIE_PLUGIN
// Only sofie_plugin shows, so no namesake in the program can stand in for a part of the model.
#define SOFIE_HIDDEN_IN_PLUGIN __attribute__((visibility("hidden")))
#define SOFIE_API SOFIE_HIDDEN_IN_PLUGIN
#else
#define SOFIE_HIDDEN_IN_PLUGIN
// Others may call these, but calls from inside the library reach no other definition.
#define SOFIE_API __attribute__((visibility("protected")))
#endif
