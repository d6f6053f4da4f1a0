#include "formats/units.h"
