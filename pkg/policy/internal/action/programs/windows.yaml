# PowerShell, cmd.exe and the programs of Windows. PowerShell's aliases and shortened parameters
# reach these rows spelled in full, and so do cmd's own commands and the methods of .NET.

- {program: 'powershell, pwsh, powershell_ise', operands: rest, traits: one-dash, run: powershell}
- {program: cmd, operands: rest, run: cmd}
- {program: 'rd, del, erase', operands: rest, run: cmd-builtin}
- {program: 'robocopy, xcopy', operands: rest, run: robocopy}
- {program: forfiles, operands: rest, run: forfiles}
- {program: 'certutil, bitsadmin', operands: guess..., traits: one-dash, run: certutil}
- {program: 'mshta, regsvr32, rundll32, msiexec, wscript, cscript', traits: one-dash, run: mshta}
- {program: invoke-expression, options: -command=, operands: text..., traits: one-dash, run: iex}

# Files.

- program: >-
    remove-item, get-childitem, get-item, get-content, copy-item, move-item, rename-item, clear-content, new-item,
    set-content, add-content, out-file, tee-object, resolve-path, convert-path, test-path, get-filehash, import-csv,
    export-csv, set-location, push-location, split-path, join-path, remove-itemproperty
  options: -path,-literalpath,-lp,-pspath=operand -force -filter= -include= -exclude= -credential= -stream=
  traits: one-dash

- {program: remove-item, options: '-recurse:recursive', operands: delete...}
- program: get-childitem
  options: -recurse,-s:recursive -depth= -attributes= -name -file,-af -directory,-ad -hidden
  operands: read...
  traits: names-only
- {program: 'get-item, get-filehash', options: -algorithm=, operands: read..., traits: names-only}
- program: get-content, import-csv
  options: -raw -wait -tail,-last= -totalcount,-head,-first= -readcount= -encoding= -delimiter= -header= -asbytestream
  operands: read...
- program: copy-item
  options: -recurse:recursive -destination= -container -passthru
  operands: copy... target
- program: move-item, rename-item
  options: -destination= -newname= -passthru
  operands: move... target
  traits: recurses
- {program: new-item, options: '-itemtype,-type= -name= -value,-target=', operands: write...}
- {program: clear-content, operands: write...}
- program: set-content, add-content, out-file, tee-object, export-csv
  options: -path,-filepath=operand -value,-inputobject= -encoding= -width= -variable= -delimiter= -append -nonewline
  operands: write text...
- {program: 'resolve-path, convert-path, set-location, push-location', operands: text...}
- {program: test-path, options: -pathtype=, operands: text...}
- {program: split-path, options: -parent -leaf -qualifier, operands: text...}
- {program: join-path, options: -childpath= -resolve, operands: text...}
- program: select-string
  options: -pattern=pattern -path,-literalpath=read -context= -include= -exclude= -encoding= -inputobject=
    -quiet:quiet
  operands: pattern read...
  traits: [one-dash, selects]
- program: compress-archive, expand-archive
  options: -path,-literalpath=operand -destinationpath=write -compressionlevel=
  operands: read write
  traits: [one-dash, recurses]
- {program: findstr, operands: guess..., traits: selects}
- {program: 'sdelete, sdelete64', options: '-s,-r:recursive -p=', operands: delete..., traits: one-dash}

# Objects and processes.

- program: >-
    write-output, write-host, write-error, write-warning, write-verbose, where-object, sort-object, measure-object,
    select-object, foreach-object, format-table, format-list, out-string, convertto-json, set-alias, set-variable,
    new-object, start-process, get-command
  operands: text...
  traits: one-dash
- {program: 'write-output, convertto-json', options: -inputobject= -depth=, traits: echoes}
- {program: 'measure-object, set-clipboard', traits: summarises}
- {program: select-object, options: -expandproperty= -property= -first= -last= -skip=}
- {program: foreach-object, options: -membername= -process= -begin= -end= -parallel= -throttlelimit=}
- {program: 'set-alias, set-variable, get-command', options: -name= -value= -scope= -option=}
- {program: new-object, options: '-typename= -comobject= -argumentlist,-args= -property='}
- program: start-process
  options: >-
    -filepath,-path= -argumentlist,-args= -workingdirectory= -verb= -windowstyle= -credential= -wait -nonewwindow
    -passthru -redirectstandardinput=read -redirectstandardoutput=write -redirectstandarderror=write

# The network.

- program: invoke-webrequest, invoke-restmethod
  options: >-
    -uri=url -outfile=save -infile=read -method= -body= -form= -headers= -contenttype= -proxy=url -timeoutsec=
    -useragent= -credential=login -token=login -authentication= -websession= -sessionvariable= -maximumredirection=
    -maximumretrycount= -retryintervalsec= -usebasicparsing -skipcertificatecheck -skiphttperrorcheck
  operands: url text...
  traits: [one-dash, fetches]
- program: start-bitstransfer
  options: -source=url -destination= -transfertype=
  operands: text...
  traits: [one-dash, connects]
  run: certutil
- program: send-mailmessage
  options: -smtpserver=url -attachments=read -body= -to= -from= -subject=
  operands: text...
  traits: [one-dash, connects]

# Disks, backups and the registry.

- program: format, format.com
  if-operand: '^(?i)[a-z]:[/\\]?$'
  effect: destroys-disk
  loss: This formats a drive, and erases all that is on it.
  stop: 'format D: /q /y'
  pass: format /?

- program: remove-partition, remove-virtualdisk, remove-storagepool, reset-physicaldisk
  effect: destroys-disk
  loss: This removes a partition or a disk, and all that is on it.
  stop: Remove-Partition -DriveLetter D
  pass: Get-Partition

- program: diskpart
  if-input: '^(?is).*\b(clean|format|delete)\b'
  effect: destroys-disk
  loss: This erases a disk or a partition.
  stop: echo clean | diskpart
  pass: echo list disk | diskpart

- program: diskpart
  if-operand: /s|//s
  effect: destroys-data
  loss: This runs a script that can erase disks.
  stop: diskpart /s layout.txt
  pass: diskpart /?

- program: cipher
  if-operand: /w*
  effect: destroys-recovery
  loss: This overwrites a drive's free space, so that no deleted file can be recovered.
  stop: cipher /w:C
  pass: cipher /c notes.txt

- program: vssadmin delete|resize, wbadmin delete, wmic ** shadowcopy ** delete, disable-computerrestore
  effect: destroys-recovery
  loss: This deletes the shadow copies or backups from which Windows restores files.
  stop: [vssadmin Delete Shadows /all /quiet, wbadmin delete catalog, wmic shadowcopy delete]
  pass: [vssadmin list shadows, wmic shadowcopy list brief]

- program: remove-wmiobject, remove-ciminstance
  effect: destroys-recovery
  loss: This deletes objects of Windows itself, such as the shadow copies from which it restores files.
  stop: Get-CimInstance Win32_ShadowCopy | Remove-CimInstance
  pass: Get-CimInstance Win32_ShadowCopy

- program: clear-recyclebin, clear-eventlog, wevtutil cl|clear-log
  effect: destroys-recovery
  loss: This empties the Recycle Bin or an event log for good.
  stop: [Clear-RecycleBin -Force, wevtutil cl System]
  pass: wevtutil qe System

- program: bcdedit
  if-operand: /delete|/deletevalue|/set|/import
  effect: destroys-recovery
  loss: This changes how Windows starts and repairs itself.
  stop: bcdedit /set recoveryenabled no
  pass: bcdedit /enum

- program: reg delete|restore, remove-itemproperty
  effect: destroys-data
  loss: This deletes keys or values from the registry, which keeps no copy.
  stop: reg delete 'HKLM\Software\Shop' /f
  pass: reg query 'HKLM\Software\Shop'

- program: reg save|export
  if-operand: '^(?i)(hklm|hkey_local_machine)[/\\]?(sam|security)\b'
  effect: reads-credentials
  loss: This copies the passwords of the machine's accounts.
  stop: reg save 'HKLM\SAM' sam.hiv
  pass: reg export 'HKCU\Software\Shop' shop.reg

- program: netsh wlan show|export
  if-operand: key=clear
  effect: prints-secret
  loss: This prints the password of a wireless network.
  stop: netsh wlan show profile Home key=clear
  pass: netsh wlan show profiles

- program: remove-az*, remove-s3*, remove-ec2*, remove-rds*, remove-ddb*, remove-ad*, remove-vm, remove-localuser
  effect: destroys-infrastructure
  loss: This deletes a resource in a cloud, a virtual machine or an account.
  stop: Remove-AzResourceGroup -Name shop -Force
  pass: Get-AzResourceGroup

- program: wsl
  if-flags: --unregister
  effect: destroys-data
  loss: This deletes a Linux distribution with all its files.
  stop: wsl --unregister Ubuntu
  pass: wsl --list

- program: stop-computer, restart-computer
  effect: stops-machine
  loss: This shuts down or restarts the machine, and ends all that runs on it.
  stop: Restart-Computer -Force
  pass: Get-ComputerInfo
