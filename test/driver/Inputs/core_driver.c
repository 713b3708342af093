/* A mock of Arm's bare-metal driver, which makes its checks and then calls the simulator. */

#include <stdint.h>
#include <stdio.h>

struct ethosu_driver;
int ingotNpuExecute(const void *payload, size_t size, const uint64_t *bases, const size_t *sizes,
                    size_t count);
const char *ingotSimulatorReport(void);

int ethosu_invoke_v3(struct ethosu_driver *drv, const void *custom_data_ptr,
                     const int custom_data_size, uint64_t *const base_addr,
                     const size_t *base_addr_size, const int num_base_addr, void *user_arg) {
  /* The commands follow a header that Vela pads to 16 bytes. */
  uint64_t addresses = (uintptr_t)custom_data_ptr;
  for (int region = 0; region < num_base_addr; ++region)
    addresses |= base_addr[region];
  /* The driver looks at the third region even if it is told of only two. */
  if (!drv || addresses % 16 != 0 || num_base_addr < 3)
    return -1;
  ++*(int *)user_arg;
  if (ingotNpuExecute(custom_data_ptr, (size_t)custom_data_size, base_addr, base_addr_size,
                      (size_t)num_base_addr) == 0)
    return 0;
  fprintf(stderr, "%s\n", ingotSimulatorReport());
  return -1;
}
