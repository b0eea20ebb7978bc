/* A plug-in keeps its own custom operators, whatever the program that loads it defines. */
{
  global: sofie_plugin;
  local: *;
};
