FROM kubelab/host
COPY private-kernel.sh /usr/local/lib/
COPY container/entrypoint.sh /usr/local/bin/private-kernel
RUN rm /usr/bin/dnf* /usr/bin/rpm
ENV container=docker PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
STOPSIGNAL SIGRTMIN+3
