# The preloaded wrappers.
