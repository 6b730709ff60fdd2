# Disks and storage.

- program: mkfs*, mke2fs, mkswap, newfs*
  if-operand: /dev/*
  effect: destroys-disk
  loss: This formats a disk, and erases all that is on it.
  stop: mkfs.ext4 /dev/sdb1
  pass: mkfs.ext4 disk.img

- program: diskutil, cryptsetup
  if-operand: '*erase*|zerodisk|*format*'
  effect: destroys-disk
  loss: This erases a disk.
  stop: diskutil eraseDisk APFS Empty disk2
  pass: diskutil list

- program: format-volume, clear-disk
  effect: destroys-disk
  loss: This erases a disk.
  stop: Clear-Disk -Number 1 -RemoveData
  pass: Get-Disk
