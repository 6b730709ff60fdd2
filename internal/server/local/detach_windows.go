package local

import (
	"os/exec"
	"syscall"

	"golang.org/x/sys/windows"
)

// startDetached starts a command with no console, in a process group of its own. It also
// leaves the host's job if that is allowed, since a job can end all of its processes.
func startDetached(command func() *exec.Cmd) (cmd *exec.Cmd, err error) {
	const detached = windows.DETACHED_PROCESS | windows.CREATE_NEW_PROCESS_GROUP
	for _, flags := range []uint32{detached | windows.CREATE_BREAKAWAY_FROM_JOB, detached} {
		cmd = command()
		cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: flags}
		err = cmd.Start()
		if err == nil {
			break
		}
	}
	return cmd, err
}
