// Boost is used from its headers alone, which are the same for every architecture.
#include <boost/json/src.hpp>
