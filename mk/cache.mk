# How the other files fill $(CACHE), which several checkouts may share.

# Runs a command that makes $@, unless another make, which shares the cache, has done so meanwhile.
exclusively = mkdir -p "$(CACHE)" && (flock 9 && test -e "$@" || { $(2); }) 9>"$(CACHE)/$(1).lock"
# Makes the environment that holds the stamp $@.
conda_create = $(call exclusively,conda,micromamba create --quiet --yes --no-pyc --override-channels \
	-c conda-forge -p "$(@D)" $(1) && touch "$@")
