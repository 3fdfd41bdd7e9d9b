// SPDX-License-Identifier: GPL-2.0-only OR MIT
#include <drm/drm_drv.h>
#include <drm/drm_file.h>
#include <linux/seq_file.h>
#include <linux/slab.h>

#include "odpu_client.h"
#include "odpu_device.h"

int odpu_client_open(struct drm_device *drm, struct drm_file *file)
{
	struct odpu_device *odpu = to_odpu_device(drm);
	struct drm_gpu_scheduler *scheduler = &odpu->scheduler;
	struct odpu_client *client;
	int err;

	client = kzalloc(sizeof(*client), GFP_KERNEL);
	if (!client)
		return -ENOMEM;

	err = odpu_vm_init(&client->vm, drm->dev);
	if (err)
		goto err_free;

	err = drm_sched_entity_init(&client->entity, DRM_SCHED_PRIORITY_NORMAL, &scheduler, 1,
				    NULL);
	if (err)
		goto err_vm;

	kref_init(&client->refcount);
	mutex_init(&client->submit_lock);
	client->id = dma_fence_context_alloc(1);
	get_task_comm(client->name, current);
	client->odpu = odpu;
	drm_dev_get(drm);
	file->driver_priv = client;
	return 0;

err_vm:
	odpu_vm_fini(&client->vm);
err_free:
	kfree(client);
	return err;
}

static void odpu_client_release(struct kref *refcount)
{
	struct odpu_client *client = container_of(refcount, struct odpu_client, refcount);
	struct drm_device *drm = &client->odpu->drm;
	unsigned int i;

	drm_sched_entity_fini(&client->entity);
	odpu_vm_fini(&client->vm);
	for (i = 0; i < ODPU_CLIENT_WINDOW; i++)
		dma_fence_put(client->recent[i]);
	mutex_destroy(&client->submit_lock);
	/* The callback that woke the entity for its last job may not have returned yet. */
	kfree_rcu(client, rcu);
	drm_dev_put(drm);
}

void odpu_client_put(struct odpu_client *client)
{
	kref_put(&client->refcount, odpu_client_release);
}

/* Never waits: the entity lives on until its jobs have drained through the ring, cancelled. */
void odpu_client_close(struct drm_device *drm, struct drm_file *file)
{
	struct odpu_client *client = file->driver_priv;

	WRITE_ONCE(client->closed, true);
	odpu_client_put(client);
}

/* The keys of Documentation/gpu/drm-usage-stats.rst, for which Linux 6.1 has no helper. */
void odpu_client_show_fdinfo(struct seq_file *seq, struct file *filp)
{
	struct drm_file *file = filp->private_data;
	struct odpu_client *client = file->driver_priv;
	s64 kib = atomic64_read(&client->mapped_bytes) >> 10;

	seq_printf(seq, "drm-driver:\t%s\n", KBUILD_MODNAME);
	seq_printf(seq, "drm-client-id:\t%llu\n", client->id);
	seq_printf(seq, "drm-engine-odpu:\t%lld ns\n", atomic64_read(&client->busy_ns));
	seq_printf(seq, "drm-cycles-odpu:\t%lld\n", atomic64_read(&client->cycles));
	if (client->odpu->clock_hz)
		seq_printf(seq, "drm-maxfreq-odpu:\t%lu Hz\n", client->odpu->clock_hz);
	seq_printf(seq, "drm-total-memory:\t%lld KiB\n", kib);
	seq_printf(seq, "drm-resident-memory:\t%lld KiB\n", kib);
	seq_printf(seq, "odpu-index:\t%d\n", client->odpu->index);
	seq_printf(seq, "odpu-jobs:\t%u\n", READ_ONCE(client->seqno));
}
