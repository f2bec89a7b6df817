# From the root of trueup's checkout: docker build -f examples/fleet/Dockerfile -t trueup:0.1.0 .
FROM node:24-slim AS pack
WORKDIR /trueup
COPY package.json package-lock.json tsconfig.json tsconfig.types.json LICENSE ./
COPY src src
COPY tools tools
RUN npm pack

FROM node:24-slim
RUN apt-get update \
  && apt-get install -y --no-install-recommends ca-certificates git \
  && rm -rf /var/lib/apt/lists/*
RUN --mount=from=pack,source=/trueup,target=/trueup \
  npm install --global /trueup/trueup-*.tgz && npm cache clean --force
# By number, so that the kubelet can tell that it is not root.
USER 1000:1000
ENTRYPOINT ["trueup"]
