# SPDX-License-Identifier: MIT

GSTREAMER_PLUGIN := $(BUILD)/lib/gstreamer-1.0/libgstaccel.so
# GStreamer has GstAnalytics from 1.24 on, among its "bad" plug-ins.
GSTREAMER_ANALYTICS = $(shell $(PKG_CONFIG) --exists gstreamer-analytics-1.0 && echo yes)
GSTREAMER_PACKAGES = gstreamer-video-1.0 gstreamer-allocators-1.0 \
	$(if $(GSTREAMER_ANALYTICS),gstreamer-analytics-1.0)

$(BUILD)/obj/tools/gstreamer/%.o $(BUILD)/tidy/tools/gstreamer/%.ok: private ALL_CPPFLAGS += \
	$(patsubst -I%,-isystem %,$(shell $(PKG_CONFIG) --cflags $(GSTREAMER_PACKAGES))) \
	$(if $(GSTREAMER_ANALYTICS),-DHAVE_ANALYTICS -DGST_USE_UNSTABLE_API)

$(GSTREAMER_PLUGIN): $(call objects,$(sort $(wildcard tools/gstreamer/*.c))) $(DRAW_OBJECTS) \
		$(SHARED_LIB)
	@mkdir -p $(@D)
	$(CC) -shared $(ALL_LDFLAGS) -Wl,-rpath,'$$ORIGIN/..' $^ \
		$(shell $(PKG_CONFIG) --libs $(GSTREAMER_PACKAGES)) $(DRAW_LIBS) -o $@

.PHONY: gstreamer gstreamer-plugin install-gstreamer

gstreamer-plugin: $(GSTREAMER_PLUGIN)

gstreamer:
	@$(SETUP) build gstreamer
	@$(MAKE) $(PARALLEL) gstreamer-plugin

install-gstreamer: $(GSTREAMER_PLUGIN)
	install -Dm644 -t "$(DESTDIR)$(LIBDIR)/gstreamer-1.0" $<
