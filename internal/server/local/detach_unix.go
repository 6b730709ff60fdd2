//go:build unix

package local

import (
	"os"
	"os/exec"
	"strconv"
	"syscall"
)

// startDetached starts a command in a session of its own, with none of this process's files.
func startDetached(command func() *exec.Cmd) (*exec.Cmd, error) {
	// A host may have given the hook more pipes than three, and wait until all are closed.
	open, _ := os.ReadDir("/dev/fd")
	for _, entry := range open {
		if fd, err := strconv.Atoi(entry.Name()); err == nil && fd > syscall.Stderr {
			syscall.CloseOnExec(fd)
		}
	}
	cmd := command()
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return cmd, cmd.Start()
}
