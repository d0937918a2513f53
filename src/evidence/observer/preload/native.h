/* What the observer cannot do in Python without the program noticing. native.pyi describes each. */
#pragma once

#include "python_api.h"

/* The last has no name. */
extern PyMethodDef native_functions[];
