# From the repository's root: docker build -f deploy/Dockerfile -t NAME:TAG .
ARG BASE=python:3.11-slim-bookworm
FROM ${BASE}

COPY . /opt/source
RUN python3 -m venv /opt/venv \
 && PIP_CONSTRAINT=/opt/source/deploy/constraints.txt \
    /opt/venv/bin/pip install --no-cache-dir "/opt/source[hdf5,plot,s3]" bokeh

# numba keys its cache by the CPU's name and features, and a node's are rarely the builder's.
# Naming a level of the instruction set lets every node that has it use the same kernels.
ARG CPU=x86-64-v3
ENV PATH=/opt/venv/bin:$PATH \
    NUMBA_CPU_NAME=${CPU} \
    NUMBA_CPU_FEATURES="" \
    DASKWEAK_KERNELS=/opt/kernels
RUN NUMBA_CACHE_DIR=$DASKWEAK_KERNELS python /opt/source/deploy/compile_kernels.py

# Only /tmp has to be writable.
ENV HOME=/tmp \
    NUMBA_CACHE_DIR=/tmp/kernels \
    PYTHONUNBUFFERED=1
WORKDIR /tmp
USER 10001:10001
ENTRYPOINT ["python", "-m", "daskweak._cli.pod", "run", "--"]
CMD ["daskweak", "--help"]
