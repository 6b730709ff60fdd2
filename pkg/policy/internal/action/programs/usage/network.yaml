# Programs whose purpose is to reach another machine.

- program: curl
  options: >-
    --url=url -x,--proxy,--preproxy,--socks4,--socks5,--socks5-hostname,--doh-url=url --resolve= --connect-to=
    -o,--output= --output-dir= -O,--remote-name,--remote-name-all -D,--dump-header,-c,--cookie-jar=write
    --trace,--trace-ascii,--stderr,--libcurl,--etag-save=write --unix-socket,--abstract-unix-socket=write
    -T,--upload-file=read -K,--config=read --netrc-file,--cacert,--capath,-E,--cert,--key=key --cookie,-b=guess
    -d,--data,--data-ascii,--data-binary,--data-urlencode,--json,--url-query,--variable=upload -F,--form=upload
    -H,--header,--proxy-header=upload -w,--write-out=upload --data-raw,--form-string= -X,--request= -u,--user=login
    -U,--proxy-user=login -A,--user-agent= -e,--referer= -r,--range= -C,--continue-at= -m,--max-time= -z,--time-cond=
    -Q,--quote= -y,--speed-time= -Y,--speed-limit= -t= -P=
    --connect-timeout,--retry,--retry-delay,--retry-max-time,--max-redirs,--max-filesize,--limit-rate=
    --proto,--proto-redir,--proto-default,--noproxy,--interface,--oauth2-bearer,--aws-sigv4,--ciphers=
    --request-target,--mail-from,--mail-rcpt,--tls-max,--pinnedpubkey,--cert-type,--key-type,--pass=
  operands: url...
  traits: fetches
  run: curl

- program: wget, aria2c
  options: >-
    -O,--output-document=save -P,--directory-prefix= -o,--output-file,-a,--append-output,--save-cookies=write
    -i,--input-file=read --post-file,--body-file,--load-cookies,--config,--certificate,--private-key=read
    --post-data,--body-data,--method,--header,--user,--password,--referer,--limit-rate= -e,--execute=guess
    -U,--user-agent= -t,--tries= -T,--timeout= -w,--wait= -l,--level= -A,--accept= -R,--reject= -D,--domains=
    -I= -X= -Q= -B,--base=url -n? --spider --use-askpass=shell
  operands: url...
  traits: [fetches, abbreviates]
  run: wget

- program: http, https, xh, xhs, httpie
  options: >-
    -o,--output=save -a,--auth= -A,--auth-type= -p,--print= --session,--timeout,--verify,--raw= --proxy=
  operands: url upload...
  traits: fetches
  run: httpie

- program: lynx, links, w3m, websocat, wscat, grpcurl
  operands: url guess...
  traits: [fetches, one-dash]

- program: nc, ncat, netcat, telnet
  options: >-
    -l,--listen -u,--udp -U,--unixsock -e,--exec,-c,--sh-exec=shell -x,--proxy=url -o,--output=write -p= -s=
    -w,--wait= -i= -q= -X= -I= -O= -T=
  operands: text...
  traits: fetches
  run: netcat

- program: socat
  operands: text...
  traits: [fetches, one-dash]
  run: socat

- program: ssh, mosh, autossh
  options:
    - &ssh -i=key -F=key -o=setting -J=url -c=
    - -p=port -l= -b= -B= -D= -E=write -e= -I= -L= -R= -W=url -m= -M -O= -Q= -S= -w= -N,-G,-V
  operands: url line
  traits: [fetches, elsewhere, login]
  scheme: ssh
  run: ssh

- program: ssh-copy-id
  options:
    - *ssh
    - -p=port
  operands: url
  traits: connects
  scheme: ssh

- program: ssh-keygen
  options: -f=write -t= -b= -C= -N= -P= -F= -R=
  operands: text...

- program: scp
  options:
    - *ssh
    - -P=port -l= -S=shell -r:recursive
  operands: copy... target
  traits: remote-file
  scheme: ssh

- program: sftp
  options:
    - *ssh
    - -P=port -b=read -S=shell
  operands: url
  traits: fetches
  scheme: ssh

- program: ftp, lftp, tftp
  options: -p=port -u= -e,-c=code
  operands: url text...
  traits: fetches
  scheme: ftp

- program: rsync
  options: >-
    -r,--recursive:recursive -a,--archive:recursive -e,--rsh,--rsync-path= --port=port
    --delete,--del,--delete-before,--delete-during,--delete-delay,--delete-after,--delete-excluded
    -n,--dry-run -T,--temp-dir= -B,--block-size= -M,--remote-option=
    --remove-source-files --exclude,--include,-f,--filter,--chmod,--chown,--bwlimit,--timeout,--max-size=
    --exclude-from,--include-from,--files-from,--password-file,--link-dest=read --log-file,--backup-dir=write
  operands: copy... target
  traits: remote-file
  run: rsync

- program: ping, traceroute, tracepath, mtr
  options: -c= -i= -I= -s= -t= -w= -W= -p= -m=
  operands: url...
  traits: connects
  scheme: icmp

- program: dig, nslookup, host, whois
  options: -t= -p= -c= -f=read
  operands: text...
  traits: fetches
  run: dig

- program: psql, pg_dump, pg_restore
  options: -h,--host=url -p,--port=port -U,--username= -d,--dbname=guess -c,--command= -f,--file=guess
  scheme: postgres

- program: mysql, mysqldump, mariadb
  options: -h,--host=url -P,--port=port -u,--user= -p,--password? -e,--execute= -D,--database=
  scheme: mysql

- program: redis-cli
  options: -h=url -u=url -p=port -a= -n=
  operands: text...
  scheme: redis
