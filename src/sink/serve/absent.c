/* --serve in a build without the exporter. */
#include "app/app.h"

int start_serving(struct app *app, struct request *request)
{
    return print_error(EXIT_FAILURE,
                       "--serve: this hwtop was built without the exporter, which needs "
                       "libmicrohttpd and -Dexporter=enabled");
}
