// SPDX-License-Identifier: MIT
/* The RTL as a back end. Its context is the entry of the target's simulation. */
#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "libaccel/device/backends.h"
#include "libaccel/device/host/host.h"
#include "libaccel/device/rtl/rtl.h"

/* The RTL has 32-bit addresses, and so room for buffers of this size only. */
#define RTL_BASE_SHIFT 29

static void *create(const void *context, const struct odpu_config *config, struct thread_pool *pool)
{
	const struct rtl_entry *entry = context;

	(void)pool;
	return entry->create(config, 0);
}

static void destroy(const void *context, void *rtl)
{
	const struct rtl_entry *entry = context;

	entry->destroy(rtl);
}

static struct sim_result run(const void *context, void *rtl, const struct sim_job *job)
{
	const struct rtl_entry *entry = context;

	return entry->run(rtl, job, &(struct rtl_run){ 0 });
}

static const struct machine_ops rtl_machine = { "rtl", RTL_BASE_SHIFT, create, destroy, run };

/* The library stays loaded, because Verilator's own keeps state for each thread. */
int rtl_device_open(const struct odpu_config *config, struct device **device, struct error *error)
{
	const struct rtl_entry *entry;
	const char *slash;
	char path[PATH_MAX];
	void *library;
	Dl_info self;

	slash = dladdr(&rtl_machine, &self) ? strrchr(self.dli_fname, '/') : NULL;
	snprintf(path, sizeof(path), "%.*sodpu/rtl-%s.so",
		 slash ? (int)(slash + 1 - self.dli_fname) : 0, slash ? self.dli_fname : "",
		 config->name);
	library = slash ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
	entry = library ? dlsym(library, RTL_ENTRY) : NULL;
	if (!entry)
		return fail(error, STATUS_DEVICE, "cannot load %s; build the RTL with `make rtl`",
			    path);
	return host_device_open(&rtl_machine, entry, config, device, error);
}
