#!/bin/sh
# Writes the stand-in's two files, which must be in the current folder, into a migration for goose.
set -eu

{
    echo '-- +goose Up'
    echo '-- +goose StatementBegin'
    cat stand_in.sql stand_in_tools.sql
    echo '-- +goose StatementEnd'
} >migrations/00001_snowflake_id.sql
