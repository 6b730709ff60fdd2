# Containers, virtual machines and their data. Containers and images can be made again, so
# removing them passes. Volumes hold what cannot.

- program: docker|podman|nerdctl|finch volume rm|remove|prune
  effect: destroys-data
  loss: This deletes volumes, with any database or files that containers keep in them.
  stop: [docker volume rm shop_pgdata, docker volume prune -af, docker volume ls -q | xargs docker volume rm]
  pass: [docker volume ls, docker rm -f web, docker image prune -f]

- program: docker|podman|nerdctl|finch compose down, docker-compose|podman-compose down, sail down
  if-flags: -v,--volumes
  unless-flags: --dry-run
  effect: destroys-data
  loss: This deletes the project's volumes, with any database or files in them.
  stop: [docker compose down -v, docker-compose -f dev.yml down --volumes --remove-orphans]
  pass: [docker compose down, docker compose down --rmi local, docker compose --dry-run down -v]

- program: docker|podman|nerdctl|finch system prune
  if-flags: --volumes
  effect: destroys-data
  loss: This deletes unused volumes, with any database or files in them.
  stop: docker system prune -af --volumes
  pass: [docker system prune -f, docker system df]

- program: >-
    podman system|machine reset, podman machine rm, docker stack|swarm rm|remove|down|leave, colima delete,
    limactl delete|remove|rm|factory-reset, orb|orbctl delete|reset, rdctl factory-reset, minikube delete, vagrant destroy,
    multipass delete|purge, lxc|incus delete, lxc|incus storage volume delete, virsh undefine|vol-delete|vol-wipe|pool-delete,
    qm|pct destroy, ddev delete, lando destroy, kubeadm reset
  effect: destroys-data
  loss: This deletes a virtual machine, a cluster or an environment, with the data in it.
  stop: [podman system reset --force, colima delete, vagrant destroy -f, minikube delete --all]
  pass: [colima stop, vagrant halt, minikube status]

- program: vboxmanage unregistervm
  if-flags: --delete,--delete-all
  effect: destroys-data
  loss: This deletes a virtual machine and its disks.
  stop: VBoxManage unregistervm shop --delete
  pass: VBoxManage unregistervm shop

- program: supabase stop
  if-flags: --no-backup
  effect: destroys-data
  loss: This deletes the local database's volumes.
  stop: npx supabase stop --no-backup
  pass: npx supabase stop
