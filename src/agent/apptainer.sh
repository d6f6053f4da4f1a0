# shellcheck shell=bash
# Apptainer's own shell reads this twice as a container starts: once the image has set its
# variables, and again once those from outside have replaced them. It leaves LD_PRELOAD and
# PYTHONPATH as they would have been without jobmeter, with jobmeter's entry in front.

# Prints the list NAME without jobmeter's entry.
jobmeter_list() {
    local list=${!1-} item=JOBMETER_ADD_$1 default=JOBMETER_DEFAULT_$1 image=jobmeter_image_$1
    test -v "$1" || list=${!default-}
    if [ -n "${!default-}" ] && [ "$list" = "${!default}" ] && [ -n "${!image-}" ]; then
        list=${!image}
    fi
    list=${list#"${!item}"}
    printf %s "${list#:}"
}

# An image with an older C library, or with another, could start nothing with the wrapper.
jobmeter_wrapper_loads() {
    local said
    said=$(LD_PRELOAD=$JOBMETER_ADD_LD_PRELOAD /bin/sh -c : 2>&1 </dev/null) && [ -z "$said" ]
}

# shellcheck disable=SC1090,SC1091,SC2034
if [ -z "${jobmeter_has_looked-}" ]; then
    jobmeter_has_looked=1
    # An image without this folder gets its variables in another way, which the folder turns off.
    if [ ! -f /.singularity.d/env/99-base.sh ] && [ -f /environment ]; then . /environment; fi
    jobmeter_image_LD_PRELOAD=${LD_PRELOAD-}
    jobmeter_image_PYTHONPATH=${PYTHONPATH-}
else
    if [ ! -f /.singularity.d/env/99-base.sh ]; then
        jobmeter_engine=singularity
        [ -z "${APPTAINER_CONTAINER-}" ] || jobmeter_engine=apptainer
        . "/.inject-$jobmeter_engine-env.sh"
    fi
    if [ -n "${JOBMETER_ADD_PYTHONPATH-}" ]; then
        jobmeter_rest=$(jobmeter_list PYTHONPATH)
        export PYTHONPATH="$JOBMETER_ADD_PYTHONPATH${jobmeter_rest:+:$jobmeter_rest}"
    fi
    if [ -n "${JOBMETER_ADD_LD_PRELOAD-}" ]; then
        jobmeter_rest=$(jobmeter_list LD_PRELOAD)
        export LD_PRELOAD="$jobmeter_rest"
        if jobmeter_wrapper_loads; then
            export LD_PRELOAD="$JOBMETER_ADD_LD_PRELOAD${jobmeter_rest:+:$jobmeter_rest}"
        fi
    fi
    unset JOBMETER_ADD_LD_PRELOAD JOBMETER_DEFAULT_LD_PRELOAD
    unset JOBMETER_ADD_PYTHONPATH JOBMETER_DEFAULT_PYTHONPATH
fi
