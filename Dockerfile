# Node's binary is copied from the first image into the second, so keep both on one Debian release.
ARG NODE_IMAGE=node:24-trixie-slim
ARG BASE_IMAGE=debian:trixie-slim

# The bundle is the same for every architecture, so it is built without emulation.
FROM --platform=$BUILDPLATFORM ${NODE_IMAGE} AS bundle
WORKDIR /src
COPY package.json package-lock.json ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY build.js tsconfig.json ./
COPY streams streams
COPY src src
RUN npm run build && chmod 755 dist/rendergate.cjs

FROM ${NODE_IMAGE} AS target-node

FROM ${BASE_IMAGE} AS runtime
LABEL org.opencontainers.image.title=rendergate org.opencontainers.image.licenses=Apache-2.0
COPY --from=target-node /usr/local/bin/node /usr/local/bin/node
COPY --from=bundle /src/dist/rendergate.cjs /opt/rendergate/rendergate.cjs
COPY LICENSE /opt/rendergate/LICENSE
RUN ln -s /opt/rendergate/rendergate.cjs /usr/local/bin/rendergate && rendergate version
# A number, so that the kubelet can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8080 8081
ENTRYPOINT ["rendergate"]
CMD ["run"]

FROM --platform=$BUILDPLATFORM ${BASE_IMAGE} AS tools
ARG TARGETARCH
ARG KUSTOMIZE_VERSION=v5.8.1
ARG KUSTOMIZE_URL=https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize/${KUSTOMIZE_VERSION}
ARG KUSTOMIZE=kustomize_${KUSTOMIZE_VERSION}_linux_${TARGETARCH}.tar.gz
# These render some charts differently. The first must have every template function of the newest helm-controller,
# and the others are the versions in helm-controller 1.5.0 and 1.4.5.
ARG HELM_VERSION=v4.3.0
ARG HELM4_1_VERSION=v4.1.1
ARG HELM3_VERSION=v3.19.2
ARG HELM_URL=https://get.helm.sh
ARG HELM=helm-${HELM_VERSION}-linux-${TARGETARCH}.tar.gz
ARG HELM4_1=helm-${HELM4_1_VERSION}-linux-${TARGETARCH}.tar.gz
ARG HELM3=helm-${HELM3_VERSION}-linux-${TARGETARCH}.tar.gz
WORKDIR /downloads
ADD ${HELM_URL}/${HELM} ${HELM_URL}/${HELM}.sha256sum \
    ${HELM_URL}/${HELM4_1} ${HELM_URL}/${HELM4_1}.sha256sum \
    ${HELM_URL}/${HELM3} ${HELM_URL}/${HELM3}.sha256sum \
    ${KUSTOMIZE_URL}/${KUSTOMIZE} ${KUSTOMIZE_URL}/checksums.txt ./
RUN sha256sum --check ./*.sha256sum \
 && sha256sum --check --ignore-missing checksums.txt \
 && mkdir /tools \
 && tar -xzOf ${HELM} linux-${TARGETARCH}/helm >/tools/helm \
 && tar -xzOf ${HELM4_1} linux-${TARGETARCH}/helm >/tools/helm4.1 \
 && tar -xzOf ${HELM3} linux-${TARGETARCH}/helm >/tools/helm3 \
 && tar -xzOf ${KUSTOMIZE} kustomize >/tools/kustomize \
 && chmod 755 /tools/*

FROM runtime AS trace
COPY --from=tools /tools/ /usr/local/bin/
# Debian's base has prlimit and tee. Another base may not.
RUN prlimit --version && tee </dev/null && helm version && helm4.1 version && helm3 version && kustomize version

# Last, so that it is the default target.
FROM runtime AS controller
