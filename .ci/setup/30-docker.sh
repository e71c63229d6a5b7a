# bubblewrap, a Docker engine of the tests' own, and an image made from this machine's programs. Nothing is pulled.
apt_install bubblewrap docker.io apparmor xz-utils procps git python3

docker_home="$CI_SCRATCH/docker"
export META_HARNESS_TEST_DOCKER="unix://$docker_home/docker.sock"
export META_HARNESS_TEST_IMAGE=meta-harness-test:local

mkdir -p "$docker_home"
echo '{}' >"$docker_home/daemon.json"
dockerd --host "$META_HARNESS_TEST_DOCKER" --config-file "$docker_home/daemon.json" \
  --data-root "$docker_home/data" --exec-root "$docker_home/exec" --pidfile "$docker_home/pid" \
  --iptables=false --ip6tables=false --ip-forward=false --ip-masq=false --bridge=none \
  >"$docker_home/log" 2>&1 &
cleanups+=("kill $! && timeout 30 tail --pid=$! -f /dev/null")

test_image_files() {
  dpkg-query --listfiles bash dash coreutils diffutils findutils grep sed tar gzip mawk git \
    python3-minimal python3.11-minimal libpython3.11-minimal libpython3.11-stdlib |
    grep '^/' | grep -Ev '^/usr/share/(doc|info|locale|man|lintian)'
  find /usr/lib/python3.11 -name '*.pyc'
}

# Copies the files named on stdin, and the libraries that they load, into the folder $1.
copy_with_libraries() {
  local file files=()
  while read -r file; do
    if [ -f "$file" ]; then files+=("$file"); fi
  done
  tar --create --absolute-names "${files[@]}" | tar --extract --keep-directory-symlink --directory "$1" 2>/dev/null
  { find "$1" -type f \( -perm -u+x -o -name '*.so*' \) -exec ldd {} + 2>/dev/null || true; } |
    grep -oP '^\t.*?\K/\S+' | grep -v "^$1" | sed 's|^/lib|/usr/lib|' | sort -u |
    xargs cp --dereference --parents --target-directory "$1"
}

make_test_image() {
  local root="$docker_home/root" folder
  mkdir -p "$root"/{etc,root,tmp,usr/local/bin}
  chmod 1777 "$root/tmp"
  for folder in bin sbin lib lib64; do
    mkdir -p "$root/usr/$folder"
    ln -s "usr/$folder" "$root/$folder"
  done
  cp "$(node -p process.execPath)" "$root/usr/local/bin/node"
  test_image_files | copy_with_libraries "$root"
  ln -s mawk "$root/usr/bin/awk"
  ln -s python3 "$root/usr/bin/python"
  printf 'root:x:0:0::/root:/bin/bash\nnobody:x:65534:65534::/tmp:/bin/sh\n' >"$root/etc/passwd"
  printf 'root:x:0:\nnogroup:x:65534:\n' >"$root/etc/group"

  if ! timeout 60 sh -c 'until docker --host "$0" version >/dev/null 2>&1; do sleep 0.5; done' "$META_HARNESS_TEST_DOCKER"; then
    echo "The Docker engine did not start:" >&2
    tail -20 "$docker_home/log" >&2
    return 1
  fi
  tar --create --directory "$root" . |
    docker --host "$META_HARNESS_TEST_DOCKER" import --change 'CMD ["bash"]' \
      --change 'ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin' - "$META_HARNESS_TEST_IMAGE"
  rm -rf "$root"
}

in_background make_test_image
