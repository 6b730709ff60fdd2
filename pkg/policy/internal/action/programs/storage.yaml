# Partitions, volumes, snapshots and backups.

- program: wipefs
  options: -a,--all -n,--no-act -f,--force -o,--offset= -t,--types=
  if-flags: -a,--all,-o,--offset
  if-operand: /dev/*
  unless-flags: -n,--no-act
  effect: destroys-disk
  loss: This erases the signatures by which a disk's file systems are found.
  stop: wipefs -a /dev/sdb
  pass: [wipefs /dev/sdb, wipefs -an /dev/sdb]

- program: >-
    blkdiscard, nwipe, nvme format|sanitize|delete-ns, sg_format, pvremove, pvcreate,
    parted ** mklabel|mktable|rm|resizepart|mkpart
  if-arguments: '*/dev/*'
  unless-flags: --test,--dry-run
  effect: destroys-disk
  loss: This erases a disk or a partition.
  stop: [blkdiscard /dev/nvme0n1, parted -s /dev/sdb mklabel gpt, nvme format /dev/nvme0n1]
  pass: [parted /dev/sdb print, nvme smart-log /dev/nvme0n1]

- program: sgdisk, mdadm, hdparm, badblocks
  if-arguments: '^(.* )?(--(zap|zap-all|clear|delete|zero-superblock|create|security-erase\S*|trim-sector-ranges)|-[Zzog]|-[a-z]*w[a-z]*|-d ?\d+)([ =].*)?$'
  if-operand: /dev/*
  unless-flags: -P,--pretend --no-act
  effect: destroys-disk
  loss: This erases a disk, or its table of partitions.
  stop: [sgdisk --zap-all /dev/sdb, mdadm --zero-superblock /dev/sdb1, badblocks -wsv /dev/sdb]
  pass: [sgdisk -p /dev/sdb, sfdisk -d /dev/sdb, fdisk -l /dev/sdb, mdadm --detail /dev/md0]

- program: >-
    zfs destroy|rollback, zpool destroy|labelclear|create, lvremove, vgremove, lvreduce, lvm lvremove|vgremove|pvremove,
    btrfs subvolume|subvol|sub|su delete|del, stratis pool|filesystem destroy, rbd rm|remove, ceph osd pool delete|rm,
    gluster volume delete, diskutil apfs|ap deletevolume|deletecontainer, diskutil partitiondisk
  unless-flags: -n,-t,--test
  effect: destroys-data
  loss: This deletes a volume or a snapshot, with all the files in it.
  stop: [zfs destroy tank/home, zfs rollback -r tank/home@old, lvremove -f vg0/data, btrfs subvolume delete /mnt/home]
  pass: [zfs destroy -nv tank/home, zfs snapshot tank/home@today, lvs]

- program: >-
    restic|rustic forget|prune, borg delete|prune|repo-delete, kopia snapshot delete, duplicity remove-*,
    tmutil delete|deletelocalsnapshots|thinlocalsnapshots, snapper delete|rm|remove, pgbackrest ** stanza-delete,
    wal-g delete, velero backup delete
  unless-flags: -n,--dry-run
  effect: destroys-recovery
  loss: This deletes backups.
  stop: [restic forget --keep-last 1 --prune, borg delete backup::monday, tmutil deletelocalsnapshots /]
  pass: [restic snapshots, restic forget --keep-last 7 --dry-run]

- program: timeshift
  if-flags: --delete,--delete-all
  effect: destroys-recovery
  loss: This deletes snapshots of the system.
  stop: timeshift --delete-all
  pass: timeshift --list

- program: userdel, deluser
  if-flags: -r,--remove,--remove-home,--remove-all-files
  effect: destroys-data
  loss: This deletes a user's home folder.
  stop: sudo userdel -r ada
  pass: sudo deluser ada docker
