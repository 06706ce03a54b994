J§j*?rJ
¾Y >§j*¿rJ
>Y ¾