# What programs do with a secret that they are given: send it, pass it on, or only use it.

# They send.

- program: curl
  options: --proxy-cert,--proxy-key,--pubkey=key --oauth2-bearer,--pass=login --variable=upload
  traits: sends
- program: wget, aria2c
  options: >-
    --certificate,--private-key,--ca-certificate,--load-cookies=key
    --password,--http-password,--ftp-password=login
  traits: sends
- program: http, https, xh, xhs, httpie
  options: -a,--auth=login --cert,--cert-key=key
  traits: sends
- program: rsync
  options: --password-file=key
  traits: sends
- program: >-
    ssh, mosh, autossh, scp, sftp,
    nc, ncat, netcat, telnet, socat, websocat, wscat, grpcurl, lynx, links, w3m, ftp, lftp, tftp,
    dig, nslookup, host, whois, ping, traceroute, tracepath, mtr,
    invoke-webrequest, invoke-restmethod, send-mailmessage, resolve-dnsname
  traits: sends
- program: drill, kdig, delv, doggo, getent hosts|ahosts, resolvectl query
  operands: text...
  traits: sends
- program: mail, mailx, s-nail, mutt, neomutt, sendmail, msmtp, ssmtp, swaks
  options: -s,--subject= -a,-A,--attach=read
  traits: sends
- program: >-
    gist, gist-paste, pastebinit, wgetpaste, fpaste, haste, ffsend, croc, wormhole send, magic-wormhole send,
    ntfy publish|pub|send
  operands: read...
  traits: [sends, recurses]
- program: gh gist create|new|edit, gh release create|upload, glab snippet create
  options: -d,--desc= -f,--filename=
  traits: sends
- program: gh issue|pr create|new|comment|edit|review, glab issue|mr create|note|update
  options: -F,--body-file=read
  traits: sends
- program: openssl s_client
  traits: [sends, fetches]
- program: git clone|fetch|pull|push|ls-remote, open, xdg-open
  traits: sends
- program: gh api, glab api
  traits: sends
- program: >-
    aws s3 cp|mv|sync, gsutil cp|mv|rsync, gcloud storage cp|mv|rsync, s3cmd put|sync, rclone
    copy|copyto|move|moveto|sync|rcat, azcopy copy|cp|sync
  options: -r,--recursive:recursive --exclude= --include= --acl= --content-type= --storage-class= --cache-control=
  traits: [sends, remote-file]
- program: >-
    aws s3api put-object, aws sns publish, aws sqs send-message, aws ses send-email, az storage blob|file
    upload, b2 file upload, mc pipe
  traits: sends

# They pass on some of what they are given, or nothing.

- program: jq, yq, sed, gsed, awk, gawk, mawk, printf, expr, basename, jo
  traits: echoes
- program: jq, yq, awk, gawk, mawk
  traits: selects
- program: grep, egrep, fgrep, ggrep, zgrep
  options: -q,--quiet,--silent:quiet -c,--count:quiet -l,--files-with-matches:quiet -L,--files-without-match:quiet
  traits: selects
- program: rg
  options: -q,--quiet:quiet -c,--count:quiet -l,--files-with-matches:quiet
  traits: selects
- program: wc, md5sum, sha1sum, sha256sum, sha512sum, shasum, cksum, pbcopy, wl-copy, clip
  traits: summarises
- program: >-
    history, terraform|tofu output|show, terraform|tofu state pull|show, heroku config|config:get, npm token,
    vault read, doppler secrets, docker inspect, docker compose config, railway variables, sops
  traits: may-show-secret
- program: gpg, gpg2, age
  options: -o,--output=write
- program: 7z|7za|7zz|rar a|u
  operands: write read...
  traits: recurses
- program: openssl
  options: -pubout:quiet -d:decode -key,-cert,-CAfile,-CAkey,-sign,-signkey,-inkey=key

# They decode.

- program: base64, base32, basenc, gbase64
  options: -d,-D,--decode:decode
- program: xxd
  options: -r,-revert:decode
- program: gzip, bzip2, xz, zstd, brotli, lz4, gpg, age
  options: -d,--decompress,--decrypt:decode
- program: rev, gunzip, bunzip2, unxz, zcat, gzcat, bzcat, xzcat, zstdcat, uudecode, rot13, caesar
  traits: decodes
- program: tr
  options: -d,--delete:plain
  traits: decodes

# They use a key, or only look at a name.

- program: ssh-add, ssh-keygen, ssh-copy-id, direnv allow, kubectx, kubens
  traits: uses-keys
- program: >-
    ls, stat, du, tree, file, readlink, realpath, find, gfind, fd, fdfind, wc, chmod, mkdir, touch,
    git check-ignore|ls-files|status, test-path
  traits: names-only
- program: wc, du
  options: --files0-from=read
- program: file
  options: -f,--files-from=read -m,--magic-file=read
- program: dotenv, dotenvx run, env-cmd
  options: -e,-f,--file,--env-file=key

# More interpreters, whose code may come from a pipe.

- program: bun, bun run, irb, r
  options: -e,--eval=code
  run: piped-code
- program: uv run, pipx run
  run: uv-run
