#include "daemon/http/libmicrohttpd.h"

#include "base/library.h"

struct mhd_functions mhd;

int libmicrohttpd_load(struct failure *failure)
{
	static const struct library_symbol symbols[] = {
#define SYMBOL(name) { "MHD_" #name, &mhd.name },
		MHD_FUNCTIONS(SYMBOL)
#undef SYMBOL
	};

	return library_load("libmicrohttpd.so.12", "libmicrohttpd12", symbols, ARRAY_SIZE(symbols), failure);
}
