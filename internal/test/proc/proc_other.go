//go:build !linux

package proc

import "os/exec"

func tieToParent(*exec.Cmd) {}

// RunAs does nothing here: only on Linux is it usual to run tests as root.
func RunAs(*exec.Cmd, uint32, uint32) {}
