/* Runs the module that its argument names on two threads, with tensors on standard input and
 * output. Each is its rank, its shape and its size in bytes, all as int64, and then those bytes. */

#include "ingot/runtime.h"

#include <stdio.h>
#include <stdlib.h>

static void check(ingot_error *error) {
  if (!error)
    return;
  fprintf(stderr, "%s\n", ingot_error_message(error));
  exit(1);
}

static void *receive(size_t bytes) {
  void *data = malloc(bytes + 1);
  if (!data || fread(data, 1, bytes, stdin) != bytes)
    exit(2);
  return data;
}

int main(int count, char **arguments) {
  ingot_module *module = NULL;
  ingot_context *context = NULL;
  ingot_context_options options = {.size = sizeof options, .threads = 2};
  check(ingot_module_load_file(arguments[count - 1], NULL, &module));
  check(ingot_context_create(module, &options, &context));
  for (size_t index = 0; index < ingot_module_input_count(module); ++index) {
    const ingot_tensor_info *input = ingot_module_input(module, index);
    const int64_t *words = receive((input->rank + 2) * sizeof *words);
    size_t bytes = words[input->rank + 1];
    check(ingot_bind_input(context, input->name, input->type, words + 1, input->rank,
                           receive(bytes), bytes));
  }
  check(ingot_run(context));
  for (size_t index = 0; index < ingot_module_output_count(module); ++index) {
    const ingot_tensor *result = ingot_result_at(context, index);
    fwrite(&result->rank, sizeof result->rank, 1, stdout);
    fwrite(result->shape, sizeof *result->shape, result->rank, stdout);
    fwrite(&result->bytes, sizeof result->bytes, 1, stdout);
    fwrite(result->data, 1, result->bytes, stdout);
  }
  return 0;
}
