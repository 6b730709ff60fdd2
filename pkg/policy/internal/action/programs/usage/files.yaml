# Programs that read, write and delete files.

- program: rm, grm
  options: -r,-R,--recursive:recursive -f,--force -d,--dir -v,--verbose --interactive? --no-preserve-root
  operands: delete...
  traits: abbreviates

- program: rmdir, unlink
  operands: delete...

- program: trash, trash-put, rimraf, srm
  operands: delete...
  traits: recurses

- program: shred
  options: -n,--iterations= -s,--size= --random-source=read
  operands: delete...
  traits: abbreviates

- program: cp, gcp
  options:
    - &copy -t,--target-directory=folder -T,--no-target-directory -S,--suffix= -f,--force
    - -r,-R,--recursive:recursive -a,--archive:recursive
  operands: copy... target
  traits: abbreviates

- program: mv, gmv
  options: *copy
  operands: move... target
  traits: [abbreviates, recurses]

- program: ln, link
  options:
    - *copy
    - -s,--symbolic
  operands: copy... target
  traits: abbreviates
  run: ln

- program: install
  options:
    - *copy
    - -d,--directory -m,--mode= -o,--owner= -g,--group= --strip --strip-program=shell
  operands: copy... target
  traits: abbreviates
  run: install

- program: truncate
  options: -s,--size= -r,--reference=read
  operands: write...
  traits: abbreviates

- program: touch
  options: -d,--date= -t= -r,--reference=read
  operands: write...
  traits: abbreviates

- program: mkdir, mkfifo
  options: -m,--mode= -p,--parents
  operands: write...
  traits: abbreviates

- program: mktemp
  options: -p,--tmpdir= --suffix=
  operands: text...
  run: mktemp

- program: chmod
  options: -R,--recursive:recursive --reference=patternfile -r,-w,-x,-X,-s,-t?pattern
  operands: pattern write...
  traits: abbreviates

- program: chown, chgrp, chattr, chflags
  options: -R,--recursive:recursive --reference=patternfile --from= -i,-a?pattern
  operands: pattern write...
  traits: abbreviates

- program: setfacl
  options: -R,--recursive:recursive -m,--modify,-x,--remove,--set=
  operands: write...

- program: tee
  options: -a,--append
  operands: write...
  traits: abbreviates
  run: tee

- program: sponge, sudoedit, nano, pico, ed, emacs
  operands: write...

- program: dd
  operands: text...
  run: dd

- program: mkfs, mke2fs, mkswap, blkdiscard
  options: -t,--type= -L,--label= -b= -n= -U= -o=
  operands: write...

- program: fdisk, sfdisk, gdisk
  options: -t,--type= -b= -l,--list:query -d,--dump:query -J,--json:query
  operands: write...

- program: parted
  options: -a,--align= -l,--list:query

- program: cat
  operands: read...
  run: cat

- program: >-
    tac, nl, rev, less, more, bat, strings, od, hexdump, wc, md5sum, sha1sum, sha256sum, sha512sum, shasum,
    cksum, cmp, comm, paste, fold, expand, column, file, zcat, bzcat, xzcat, readlink, realpath
  operands: read...

- program: head, tail
  options: -n,--lines= -c,--bytes= -s,--sleep-interval= --pid=
  operands: read...

- program: cut
  options: -d,--delimiter= -f,--fields= -c,--characters= -b,--bytes=
  operands: read...

- program: stat
  options: -c,--format,--printf=
  operands: read...

- program: base64, base32
  options: -w,--wrap= -o,--output=write
  operands: read...

- program: uniq
  options: -f,--skip-fields= -s,--skip-chars= -w,--check-chars=
  operands: read write

- program: xxd
  options: -c= -g= -l= -s= -o= -n=
  operands: read write

- program: sort
  options: -o,--output=write -k,--key= -t,--field-separator= -S,--buffer-size= -T= --compress-program=shell
  operands: read...
  traits: abbreviates

- program: diff
  options: -r,--recursive:recursive -U= -C= -x,--exclude= -I= --label=
  operands: read...

- program: ls
  options: -R,--recursive:recursive -I,--ignore=
  operands: read...
  traits: from-here

- program: du, tree
  options: -L= -I= -P= --exclude= --max-depth= -o=write
  operands: read...
  traits: [from-here, recurses]

- program: grep, egrep, fgrep, ggrep, zgrep
  options:
    - &grep >-
      -e,--regexp=pattern -f,--file=patternfile -A,--after-context= -B,--before-context= -C,--context=
      -m,--max-count=
    - >-
      -r,-R,--recursive,--dereference-recursive:recursive --include=filter --exclude= --exclude-dir=
      --exclude-from=read -d,--directories=recursive -D,--devices= --label=
  operands: pattern read...
  traits: [from-here, abbreviates]

- program: rg, ag, ack
  options:
    - *grep
    - >-
      -g,--glob,--iglob=filter -t,--type= -T,--type-not= -r,--replace= -j,--threads= -M,--max-columns=
      -E,--encoding= -d,--max-depth= --sort= --color= --pre=shell --files:pattern
  operands: pattern read...
  traits: [from-here, recurses]

- program: jq
  options: -f,--from-file=patternfile --arg,--argjson,--slurpfile,--rawfile= --indent=
  operands: pattern guess...

- program: yq
  options: -i,--inplace:inplace -o,--output-format= -p,--input-format=
  operands: text read...

- program: yq e, yq eval
  operands: text read...

- program: tar, gtar, bsdtar
  options: >-
    -c,--create,-r,--append,-u,--update -x,--extract,--get -t,--list -f,--file= -C,--directory= -O,--to-stdout
    -T,--files-from=read -X,--exclude-from=read --exclude= --strip-components= --remove-files -b= -H,--format=
    -I,--use-compress-program,--to-command=shell --checkpoint? --checkpoint-action=code
  operands: text...
  traits: abbreviates
  run: tar

- program: zip
  options: -r,--recurse-paths:recursive -x,--exclude= -i,--include= -P,--password= -TT,--unzip-command=shell
  operands: text read...
  run: zip

- program: unzip
  options: -d= -x= -P= -l,-t,-p,-v
  operands: read text...
  run: unzip

- program: gzip, gunzip, bzip2, bunzip2, xz, unxz, zstd
  options: -c,--stdout,-l,--list,-t,--test -r,--recursive:recursive -S,--suffix= -o=write
  operands: read...
  run: gzip

- program: patch
  options: -i,--input=read -o,--output=write -d,--directory=dir -p,--strip= --dry-run:query
  operands: write read

- program: apply_patch, applypatch
  operands: text...
  run: apply-patch

- program: sqlite3, duckdb
  options: -cmd,-c= -init=read -separator,-newline,-nullvalue= -readonly -version,-help:query
  operands: read text...
  traits: one-dash
  run: sqlite

- program: openssl
  options: -in,-key,-inkey,-cert=read -out,-keyout=write -connect=url
  traits: one-dash
  scheme: tls

- program: crontab
  options: -u= -l:query
  operands: read
  run: unread
