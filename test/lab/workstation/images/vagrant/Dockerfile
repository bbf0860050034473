# What Vagrant expects of a box: sshd, and a user `vagrant` with sudo and Vagrant's well-known key.
FROM kubelab/container
COPY vagrant.pub /home/vagrant/.ssh/authorized_keys
RUN useradd --shell /bin/bash vagrant && chown -R vagrant: /home/vagrant \
  && echo 'vagrant ALL=(ALL) NOPASSWD:ALL' >/etc/sudoers.d/vagrant
# The machine's swap is not a container's to turn off.
RUN ln -s /bin/true /usr/local/sbin/swapoff
VOLUME /var/lib/containerd /var/lib/kubelet /var/lib/etcd
ENTRYPOINT ["private-kernel", "/sbin/init"]
