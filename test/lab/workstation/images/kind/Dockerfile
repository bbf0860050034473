# A node image that keeps kind's contract. Like kind's own, it has no D-Bus, sudo, sshd, Python, gpg or socat.
FROM kubelab/container
ARG VERSION
RUN SUDO_FORCE_REMOVE=yes apt-get -qq purge --autoremove \
  dbus sudo openssh-server 'python3*' gpg socat psmisc busybox-static less haproxy 'nginx*' rpm >/dev/null
COPY kind/kubelet.service /etc/systemd/system/
COPY 10-kubeadm.conf /etc/systemd/system/kubelet.service.d/
COPY kind/default-cni.yaml kind/default-storage.yaml /kind/manifests/
COPY kind/entrypoint.sh /usr/local/bin/entrypoint
COPY kind/install.sh /tmp/
RUN /tmp/install.sh "$VERSION"
ENTRYPOINT ["private-kernel", "/usr/local/bin/entrypoint", "/sbin/init"]
