# One image for Dataflow's workers, with a GPU or without, and for the Flex Template launcher. See docs/dataflow.md.
# The SDK image must match the Python here and the Beam of constraints.txt. torch's wheel brings the CUDA libraries.
FROM python:3.11-slim

COPY --from=apache/beam_python3.11_sdk:2.78.0 /opt/apache/beam /opt/apache/beam
COPY --from=gcr.io/dataflow-templates-base/python311-template-launcher-base:latest \
    /opt/google/dataflow/python_template_launcher /opt/google/dataflow/python_template_launcher

COPY . /opt/pivotqa
RUN pip install --no-cache-dir -c /opt/pivotqa/constraints.txt '/opt/pivotqa[gcp]'

# Further hub models that a config names, parted by spaces.
ARG MODELS=""
ENV HF_HOME=/opt/models
RUN python -m jobs.deployment.models $MODELS

# Dataflow mounts the GPU's driver under /usr/local/nvidia.
ENV HF_HUB_OFFLINE=1 \
    LD_LIBRARY_PATH=/usr/local/nvidia/lib64 \
    FLEX_TEMPLATE_PYTHON_PY_FILE=/opt/pivotqa/jobs/deployment/launcher.py
ENTRYPOINT ["/opt/apache/beam/boot"]
