/* Uses the API from C99, as the example at the top of the header does. */

#include "ingot/runtime.h"

ingot_error *lookUpFromC(const char *path, float sum[2]) {
  const int64_t shape[] = {2}, ids[] = {3, 7};
  const float bias[] = {0.5F, -100};
  ingot_module *module = NULL;
  ingot_context *context = NULL;
  ingot_error *error = ingot_module_load_file(path, NULL, &module);
  if (!error)
    error = ingot_context_create(module, NULL, &context);
  if (!error)
    error = ingot_bind_input(context, "ids", INGOT_I64, shape, 1, ids, sizeof ids);
  if (!error)
    error = ingot_bind_input(context, "bias", INGOT_F32, shape, 1, bias, sizeof bias);
  if (!error)
    error = ingot_bind_output(context, "sum", sum, 2 * sizeof *sum);
  if (!error)
    error = ingot_run(context);
  ingot_context_free(context);
  ingot_module_free(module);
  return error;
}
