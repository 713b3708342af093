/* Prints the result of the library named "waves". Arguments: a weights file, or "simulate". */

#include "waves.h"

#include <stdio.h>
#include <string.h>

int main(int count, char **arguments) {
  float x[64];
  for (int i = 0; i < 64; ++i)
    x[i] = (float)i / 64;
  waves_load_options options = {.size = sizeof options};
  if (count > 1 && strcmp(arguments[1], "simulate") == 0)
    options.flags = WAVES_LOAD_SIMULATE;
  else if (count > 1)
    options.weights = arguments[1];

  waves_module *module = NULL;
  waves_context *context = NULL;
  waves_error *error = waves_load(&options, &module);
  if (!error)
    error = waves_context_create(module, NULL, &context);
  if (!error)
    error = waves_set_x(context, x, 2);
  if (!error)
    error = waves_run(context);
  if (error) {
    fprintf(stderr, "%s\n", waves_error_message(error));
    return 1;
  }
  size_t size = 0;
  const float *y = waves_get_y(context, &size);
  for (size_t i = 0; i < size; ++i)
    printf("%.9g\n", (double)y[i]);
  fprintf(stderr, "%s\n", waves_module_device(module, 0)->model);
  waves_context_free(context);
  waves_module_free(module);
  return 0;
}
