// SPDX-License-Identifier: GPL-2.0-only OR MIT
/*
 * For tests only: presents QEMU's ivshmem-doorbell device, with a model of the ODPU behind it, as
 * the platform device that odpu.ko drives. The shared memory is the control region.
 */
#include <linux/module.h>
#include <linux/pci.h>
#include <linux/platform_device.h>

#include "uapi/odpu_registers.h"

#define IVSHMEM_DEVICE_ID 0x1110
#define IVSHMEM_REGISTER_BAR 0
#define IVSHMEM_MEMORY_BAR 2
#define IVSHMEM_DOORBELL 12

static struct resource odpu_ivshmem_region(struct pci_dev *pci, int bar, u32 offset, u32 size)
{
	return (struct resource){
		.start = pci_resource_start(pci, bar) + offset,
		.end = pci_resource_start(pci, bar) + offset + size - 1,
		.flags = IORESOURCE_MEM,
		.parent = &pci->resource[bar],
	};
}

static struct platform_device *odpu_ivshmem_add(struct pci_dev *pci)
{
	const struct resource resources[] = {
		odpu_ivshmem_region(pci, IVSHMEM_MEMORY_BAR, 0, ODPU_CONTROL_REGION_BYTES),
		odpu_ivshmem_region(pci, IVSHMEM_REGISTER_BAR, IVSHMEM_DOORBELL, sizeof(u32)),
		DEFINE_RES_IRQ(pci_irq_vector(pci, 0)),
	};
	const struct platform_device_info info = {
		.parent = &pci->dev,
		.name = "odpu",
		.id = PLATFORM_DEVID_AUTO,
		.res = resources,
		.num_res = ARRAY_SIZE(resources),
		.dma_mask = DMA_BIT_MASK(32),
	};

	return platform_device_register_full(&info);
}

static int odpu_ivshmem_probe(struct pci_dev *pci, const struct pci_device_id *id)
{
	struct platform_device *child;
	int err;

	err = pcim_enable_device(pci);
	if (err)
		return err;

	pci_set_master(pci);
	err = pci_alloc_irq_vectors(pci, 1, 1, PCI_IRQ_MSIX);
	if (err < 0)
		return err;

	child = odpu_ivshmem_add(pci);
	pci_set_drvdata(pci, child);
	return PTR_ERR_OR_ZERO(child);
}

static void odpu_ivshmem_remove(struct pci_dev *pci)
{
	platform_device_unregister(pci_get_drvdata(pci));
}

/* No device table: this must never load by itself on a machine with a real ivshmem. */
static const struct pci_device_id odpu_ivshmem_ids[] = {
	{ PCI_DEVICE(PCI_VENDOR_ID_REDHAT_QUMRANET, IVSHMEM_DEVICE_ID) },
	{}
};

static struct pci_driver odpu_ivshmem_driver = {
	.name = KBUILD_MODNAME,
	.id_table = odpu_ivshmem_ids,
	.probe = odpu_ivshmem_probe,
	.remove = odpu_ivshmem_remove,
};
module_pci_driver(odpu_ivshmem_driver);

MODULE_DESCRIPTION("Test rig that attaches a model of the ODPU through ivshmem");
MODULE_LICENSE("Dual MIT/GPL");
