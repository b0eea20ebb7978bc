#include <sofie/weights/open.cxx>
