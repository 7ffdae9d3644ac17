// Package cli is the root of what people type. Each command is a package with a function Main.
//
// The PBS and Grid Engine commands are in dialect.
//
// Slurm's commands are tables of options and fields over these shared parts:
//
//	console    streams, errors, advice, and the manual that help is made from
//	clock      instants, time zones and SLURM_TIME_FORMAT
//	table      columns, sorting and reports
//	view       what is derived from a job or node for show
//	slurmjson  the same, as JSON
//	script     job scripts and their directives
//	jobopt     the options that ask for a job
//
// They know the cluster only through the messages in package api.
package cli
