
    PERFORM set_config('search_path', callers_path, true);
END
$stand_in$;
