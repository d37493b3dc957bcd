# The translation server alone. Build it in a clone of nmtflow, and give it an export:
#   docker build --file deploy/server.Dockerfile --tag nmtflow-server .
#   docker run --env NMTFLOW_API_KEY --publish 5001:5001 --volume "$PWD/export:/model:ro" nmtflow-server
FROM python:3.11-slim-bookworm

COPY constraints.txt LICENSE /src/
COPY pipeline /src/pipeline
COPY runtime /src/runtime
RUN pip install --no-cache-dir --constraint /src/constraints.txt /src/runtime

RUN useradd --create-home --uid 1000 nmtflow
USER nmtflow
WORKDIR /home/nmtflow
EXPOSE 5001
ENTRYPOINT ["nmtflow", "serve", "--host=0.0.0.0", "--model=/model"]
