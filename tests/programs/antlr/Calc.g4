grammar Calc;
program: statement+ EOF;
statement: NAME '=' expression ';' # assign | 'print' expression ';' # print;
expression: <assoc=right> expression '^' expression | expression ('*' | '/') expression
    | expression ('+' | '-') expression | NAME '(' (expression (',' expression)*)? ')' | NAME | NUMBER | '(' expression ')';
NAME: [a-z]+;
NUMBER: [0-9]+ ('.' [0-9]+)?;
SPACE: [ \t\r\n]+ -> skip;
